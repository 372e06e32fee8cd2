"""The kinds of run."""

from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.tasks.classes import ClassTask
from photoviews.pipelines.tasks.fewshot import FewShotTask
from photoviews.pipelines.tasks.score import ScoreTask
from photoviews.pipelines.tasks.series import SeriesTask

TASKS: dict[str, type[Task]] = {"series": SeriesTask, "score": ScoreTask, "style": ClassTask, "fewshot": FewShotTask}
