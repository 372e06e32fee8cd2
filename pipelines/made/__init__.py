"""What the product makes for itself from good photos: faulty series, the default picker, the codebook, the demo."""
