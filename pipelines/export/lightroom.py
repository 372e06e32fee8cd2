"""Lists of file names to paste into Lightroom's filter, for the photos whose marks it would not find."""

import logging
import os
import re
from collections import defaultdict
from pathlib import Path

from photoviews.featurestore.errors import some_of
from photoviews.featurestore.files import write_whole

log = logging.getLogger(__name__)

_PREFIX = "lightroom-"


def write_name_lists(labels: dict[str, str], out: Path) -> None:
    """Takes a label by path, and writes one list for each label. Lists from before are removed."""
    lists = defaultdict(list)
    for path, label in labels.items():
        lists[out / (_PREFIX + re.sub(r"\W+", "-", label)[:60] + ".txt")].append(os.path.basename(path))
    for outdated in set(out.glob(f"{_PREFIX}*.txt")) - lists.keys():
        outdated.unlink()
    for file, names in lists.items():
        write_whole(file, ", ".join(dict.fromkeys(names)) + "\n")
    if lists:
        log.warning(
            "Lightroom reads no sidecar of a JPEG, HEIC or DNG. To select these photos there, paste the names in %s "
            "into its Library Filter, under Text, Filename, Contains.",
            some_of(lists, 3),
        )
