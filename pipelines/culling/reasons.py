"""A verdict in words. Each reason names what decided it, and only what was measured."""

from pathlib import PurePath
from typing import Any

import pandas as pd

from photoviews.pipelines.culling.covering import POOR, Lack
from photoviews.pipelines.culling.faults import OPPOSITES, faults_against
from photoviews.pipelines.culling.verdicts import CLOSE_CALLS, Ground, Verdict

_VISIBLE_SQUINT = 0.05  # of a person's widest opening
_SAME_SCORE, _VISIBLY_WORSE = 0.03, 0.1  # of rating
_SURELY_UNCOVERED = 0.9
_FLAWS = {  # of the only person, of one among several, and of more than one
    "shut": ("the eyes are shut", "has their eyes shut", "have their eyes shut"),
    "wink": ("one eye is shut", "has one eye shut", "have one eye shut"),
    "turned": ("the head is turned away", "is turned away", "are turned away"),
    "down": ("the person is looking down", "is looking down", "are looking down"),
    "unseen": ("the face cannot be seen", "cannot be seen from the front", "cannot be seen from the front"),
}

Row = dict[str, Any]


def explain(verdicts: list[Verdict], photos: pd.DataFrame, focus: pd.DataFrame) -> pd.DataFrame:
    """Each verdict's `reason`, and whether to `review` it. `photos` has each frame's measures, `path` and `rank`."""
    rows, rivals = [one.row for one in verdicts], [one.rival for one in verdicts]
    faults = faults_against(focus.iloc[rows], focus.iloc[rivals])
    rivals_faults = faults_against(focus.iloc[rivals], focus.iloc[rows])
    records, explained = photos.to_dict("index"), []
    for verdict, own_faults, others in zip(verdicts, faults, rivals_faults, strict=True):
        frame, rival = records[verdict.row] | {"faults": own_faults}, records[verdict.rival] | {"faults": others}
        reason, doubt = _reason(verdict, frame, rival), _doubt(verdict, frame)
        explained.append((f"{doubt}: {reason}" if doubt else reason, bool(doubt)))
    return pd.DataFrame(explained, rows, ["reason", "review"])


def _doubt(verdict: Verdict, frame: Row) -> str:
    """Only the frame whose keeping is in question is marked: of a close call, that is the runner-up."""
    if not verdict.keep or verdict.ground in (Ground.SET, Ground.VERSION):
        return ""
    if verdict.ground in CLOSE_CALLS:
        return "close call, review"
    is_unsure = verdict.ground is Ground.UNCOVERED and verdict.confidence < _SURELY_UNCOVERED
    return "review" if is_unsure or frame["flawed"] or frame["rating"] < POOR else ""


def _reason(verdict: Verdict, frame: Row, rival: Row) -> str:
    name = PurePath(rival["path"]).name
    match verdict.ground:
        case Ground.BLANK:
            return "shows nothing: the frame is blank"
        case Ground.IDENTICAL:
            return f"an identical copy of {name}"
        case Ground.SMALLER:
            return f"a smaller copy of {name}"
        case Ground.VERSION:
            return f"another version of {name}; an original and its edit are both kept"
        case Ground.SET:
            return f"{frame['set']}, kept whole"
        case Ground.PERSON:
            whom = "this person" if frame["people"] == 1 else "someone who has no good one among the other keepers"
            return _with_flaws(f"the best frame of {whom}", frame, rival)
        case Ground.UNCOVERED:
            assert verdict.gap
            may = verdict.gap.lack is Lack.CONTENT and verdict.gap.chance < _SURELY_UNCOVERED
            return _with_flaws(verdict.gap.lack.value.replace("shows", "may show" if may else "shows"), frame, rival)
        case Ground.BEST:
            return _with_flaws("on its own" if verdict.rival == verdict.row else _why_ahead(frame, rival), frame, rival)
        case Ground.BEST_LEFT:
            return _with_flaws("the best of the frames that were not rejected", frame, rival)
        case Ground.CLOSE:
            return f"{_advantages(rival)} than {_name(rival)}, and rated about as well"
        case Ground.RESAVED:
            return f"may be the same photo as {name}, and either could be the original"
        case Ground.ASKED:
            return f"kept by --keep; {_why_behind(frame, rival)}"
    return _why_behind(frame, rival)


def _with_flaws(reason: str, frame: Row, rival: Row) -> str:
    """A keeper's own failings, which are why it is marked for review."""
    failings = [_flaws(frame)] if frame["flawed"] else []
    if frame["faults"] and rival["rating"] - frame["rating"] > _VISIBLY_WORSE:
        failings.append(f"it is {_faults(frame, rival)}")
    elif frame["rating"] < POOR:
        failings.append(f"it is rated poor, at {frame['rating']:.2f}")
    return f"{reason}, but {' and '.join(failings)}" if failings else reason


def _faults(frame: Row, rival: Row) -> str:
    return f"{' and '.join(frame['faults'][:2])} than {_name(rival)}"


def _advantages(other: Row) -> str:
    """What a frame is beside the other, which has the faults."""
    return " and ".join(OPPOSITES[fault] for fault in other["faults"][:2])


def _name(frame: Row) -> str:
    return "the best frame" if frame["rank"] == 1 else PurePath(frame["path"]).name


def _flaws(frame: Row) -> str:
    people = frame["people"] + frame["unseen"]
    phrases = []
    for flaw, (alone, one, several) in _FLAWS.items():
        if count := frame[flaw]:
            phrases.append(alone if people == 1 else f"{count} of {people} people {one if count == 1 else several}")
    return " and ".join(phrases)


def _faces_decide(frame: Row, better: Row) -> bool:
    """A badly blurred face is misread or not found at all, and then the blur is the reason."""
    is_ruined = frame["faults"] and better["rating"] - frame["rating"] > frame["face_cost"] - better["face_cost"]
    return frame["face_cost"] > better["face_cost"] and not is_ruined


def _why_behind(frame: Row, rival: Row) -> str:
    name = _name(rival)
    if _faces_decide(frame, rival):
        return _flaws(frame)
    if frame["soft"] and not rival["soft"]:
        return f"less sharp {'in the eyes' if frame['people'] else 'at 100%'} than {name}"
    if frame["faults"] and frame["rating"] < rival["rating"]:
        return _faults(frame, rival)
    if frame["squint"] - rival["squint"] > _VISIBLE_SQUINT:
        return f"the eyes are less open than in {name}"
    if rival["rating"] - frame["rating"] < _SAME_SCORE:
        return f"shows the same as {name}, and about as well"
    return f"shows the same as {name} and is rated lower, at {frame['rating']:.2f} against {rival['rating']:.2f}"


def _why_ahead(frame: Row, second: Row) -> str:
    if second["blank"] or second["is_copy"]:
        return "the original" if second["is_copy"] else "the only frame of its series that shows anything"
    if _faces_decide(second, frame):
        if frame["flawed"]:
            return "fewer people are caught at a bad moment than in the next frame"
        return f"better than the next frame, in which {_flaws(second)}"
    if second["soft"] and not frame["soft"]:
        return f"sharper {'in the eyes' if frame['people'] else 'at 100%'} than the next frame"
    if second["faults"] and second["rating"] < frame["rating"]:
        return f"{_advantages(second)} than the next frame"
    if second["squint"] - frame["squint"] > _VISIBLE_SQUINT:
        return "the eyes are more open than in the next frame"
    if frame["rating"] - second["rating"] < _SAME_SCORE:
        return "the best of its series, by a small margin"
    return f"rated highest in its series, at {frame['rating']:.2f} against {second['rating']:.2f} for the next frame"
