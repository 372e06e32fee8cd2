"""What each number of the readable views means. Apart from the views' code, which needs OpenCV."""

FOCUS_SCALES = ("fine", "middle", "coarse")
FOCUS_COLUMNS = (
    *("sharpness", "sharpness_range", "sharpness_centre", "sharpness_ring", "sharpness_border", "depth_of_field"),
    *("noise", "weakest_direction", "directionality"),
    *(
        f"{scale}_{measure}"
        for scale in FOCUS_SCALES
        for measure in ("detail", "floor", "spread", "peak", "centre", "ring", "border")
    ),
    *(f"detail_{row}{column}" for row in range(4) for column in range(4)),
    *("exposure", "log_exposure", "contrast", "shadows", "median", "highlights"),
    *("clipped_black", "clipped_white", "clipped_channel", "saturation", "level", "askew"),
)

# Time is split in three because a float32 holds only seven digits. Zero stands for a tag that is absent.
CAPTURE_COLUMNS = (
    "day",
    "second",
    "fraction",
    "camera",
    "shutter",
    "aperture",
    "iso",
    "bias",
    "bracketed",
    "rating",
    "aspect",
)

SIGNATURE_SIDE = 8
LAYOUT_SIDE = 32

# The box is in shares of the frame, from its top left. An eye's opening is the gap between its lids over its width,
# and `smile` is the mouth's width over the face's. `turn` and `nod` are degrees, and a positive nod looks down.
# `certainty` is the logit that it is a face at all.
FACE_COLUMNS = (
    *("x", "y", "width", "height", "certainty"),
    *("eyes_open", "narrower_eye", "turn", "nod", "smile", "eye_sharpness"),
)
HEAD_CELLS, HEAD_DIRECTIONS = 6, 8  # of the head's appearance, which follows those columns
FACE_WIDTH = len(FACE_COLUMNS) + HEAD_CELLS**2 * HEAD_DIRECTIONS

FINE_OCTAVES, FINE_GRID = 4, 16
GRAIN_PATCHES, GRAIN_SIDE = 6, 8  # along the frame's side, and px along a patch's
