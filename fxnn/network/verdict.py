"""What the check of a network found. It is stored with the network, so that a ruined one stays known as such."""

from dataclasses import dataclass, replace

from fxnn._support.diagnostics import DOUBT, RUIN, Diagnostic, ruin


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Diagnostic, ...] = ()
    loss: float = 0.0  # The least `max_loss` that accepts it.
    max_loss: float | None = None  # What the user accepts. Without it, a finding's own severity decides.

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The findings, as they weigh for this user."""
        if self.max_loss is None:
            return self.findings
        doubts = tuple(replace(finding, severity=DOUBT) for finding in self.findings)
        if self.loss <= self.max_loss:
            return doubts
        cause = f"the quantized network has a drop of {self.loss:.2f} points, over the limit of {self.max_loss:g}."
        return (*doubts, ruin("over-max-loss", cause, "Use more bits."))

    def given(self, max_loss: float | None, earlier: float | None) -> "Verdict":
        """What was accepted `earlier` still excuses a ruin, but holds no later check to more than the usual."""
        finds_ruin = any(finding.severity == RUIN for finding in self.findings)
        return replace(self, max_loss=earlier if max_loss is None and finds_ruin else max_loss)
