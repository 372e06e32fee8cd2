"""The kinds of run."""

from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.tasks.fewshot import FewShotTask
from photoviews.pipelines.tasks.series import SeriesTask
from photoviews.pipelines.tasks.style import StyleTask

TASKS: dict[str, type[Task]] = {"series": SeriesTask, "style": StyleTask, "fewshot": FewShotTask}
