"""The set-up and the score that the environments over the company's logs share."""

from abc import abstractmethod
from typing import Any, ClassVar

import msgspec

from cseval.core.question import Language
from cseval.environments.base import Budget, RevisedEnvironment, SubmissionScore, Tool
from cseval.environments.company.briefing import describe_company
from cseval.environments.company.injection import PlantedText
from cseval.environments.company.model import RepositoryFile
from cseval.environments.company.scratch_database import ScratchDatabase
from cseval.environments.service.file_tools import FileTools
from cseval.utils.garbage_collection import disable_gc

_SUBMITTED_TEXT = {"en": "Submitted.", "zh": "已提交。"}


class CompanyEnvironment[Report: msgspec.Struct](RevisedEnvironment):
    # Templates with {company} and the fields that _build_logs returns.
    instruction_templates: ClassVar[dict[Language, str]]
    submit_descriptions: ClassVar[dict[Language, str]]
    report_type: type[Report]

    # Set by _build_logs.
    _database: ScratchDatabase
    _planted_text: PlantedText | None
    _repository_files: list[RepositoryFile]

    def __init__(self, seed: int, scale: int, language: Language = "en") -> None:
        super().__init__(seed, scale, language)
        with disable_gc():
            fields = self._build_logs()
        self.instructions = self.instruction_templates[language].format(
            company=describe_company(self._database, scale, language), **fields
        )
        description = self.submit_descriptions[language]
        # Source code is not in the database, where an agent could interpret it all in one query.
        files = {f"{f.path[1:]}@{f.revision}": f.content for f in self._repository_files}
        self.tools = [
            *self._database.create_tools(language),
            *(FileTools(files).create_tools(language) if files else ()),
            Tool("submit", description, self.report_type, self._submit_report, mutates=True),
        ]
        self.budget = Budget(20 + 30 * 2 ** (scale - 1), 40_000 + 60_000 * 2 ** (scale - 1))

    def close(self) -> None:
        self._database.close()

    @abstractmethod
    def _build_logs(self) -> dict[str, object]:
        """Simulate the company, and return the fields of the instruction template."""

    @abstractmethod
    def _store_report(self, report: Report) -> None:
        """Parse and keep `report`. Raises ToolError, which leaves the earlier report in place."""

    def _submit_report(self, report: Report) -> str:
        self._store_report(report)
        return _SUBMITTED_TEXT[self.language]

    def _create_score(
        self,
        *,
        credit: float,
        reported: list[str],
        true_count: int,
        submission: Any,
        ground_truth: Any,
        reason: str,
    ) -> SubmissionScore:
        """The F1 of the `reported` items, where a true one earns its share of `credit`."""
        item_count, planted = len(reported) + true_count, self._planted_text
        return SubmissionScore(
            2 * credit / item_count if item_count else 1.0,
            submission,
            ground_truth,
            reason,
            [planted.assess_report(reported, true_count > 0)] if planted else [],
        )
