"""Finding and measuring faces, with three of MediaPipe's models."""
