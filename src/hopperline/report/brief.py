"""The report's first screen, in plain words: which model to use, what it does better and worse, and what it cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from hopperline.evaluate import verdicts
from hopperline.evaluate.verdicts import BETTER, PASS, WORSE, Comparison
from hopperline.records import PERPLEXITY, SCRIPTED
from hopperline.report.flow import duration
from hopperline.report.run import RunRecord
from hopperline.report.tables import SummaryView

REQUESTS = {
    "mined": "All requests about your code",
    "all": "All tasks",
    "infill": "Fill a gap",
    "edit": "Make a change",
    "repair": "Mend a fault",
    "write": "Write from a description",
    "explain": "Explain code",
    "complete": "Write from examples",
    "predict": "Say what code will do",
    "program": "Write a whole program",
    "exercise": "Short exercises",
    "coboleval": "COBOLEval",
}
_READING = {PERPLEXITY: "your code", "forgetting_prose": "English", "forgetting_python": "Python"}
_MODELS = {
    "base": "the model that you started from",
    "cpt": "the model that read your code",
    "warm": "the model that was shown right answers",
    "grpo": "the model that also practised",
}


@dataclass(frozen=True)
class Line:
    request: str
    before: str
    after: str
    script: str
    label: str


@dataclass(frozen=True)
class Brief:
    advice: str
    reason: str
    tone: str
    lines: list[Line]
    has_scripts: bool
    harms: list[str]
    cost: str


def write_brief(run: RunRecord, findings: SummaryView) -> Brief:
    headline, name = findings.headline, findings.summary["headline"]
    suites = findings.sets[name].get("suites", [])
    names = dict.fromkeys([name, *suites * (len(suites) > 1), *(it for it in findings.leading() if it != "all")])
    lines = [_line(findings, each) for each in names]
    scripts = next((row for row in findings.comparisons(name) if row["before"] == SCRIPTED), None)
    model = f"{findings.judged}, {_MODELS.get(findings.judged, 'the trained model')}"
    measure = "of held-out requests right" if headline["metric"] == PASS else "as its score on held-out tasks"
    reason = f"It gets {lines[0].after} {measure}, where {_MODELS['base']} gets {lines[0].before}."
    if findings.best == "base" or headline["verdict"] == WORSE:
        advice, reason = (
            f"Keep {_MODELS['base']}.",
            f"Training did not improve on it. The trained model gets{reason[7:]}",
        )
    elif headline["verdict"] != BETTER:
        advice = "Training made no difference that matters." if headline.get("negligible") else "It is too soon to say."
        reason = f"The best candidate is {model}. {reason} That may be chance."
    elif scripts and scripts["verdict"] != BETTER:
        advice = f"{findings.judged} is better than before, but not clearly better than a simple script."
        reason += f" Scripts that understand nothing get {lines[0].script}."
    else:
        advice = f"Use {model}."
    tone = headline["verdict"] if not scripts or scripts["verdict"] == BETTER else verdicts.TOO_FEW
    return Brief(advice, reason, tone, lines, bool(scripts), list(_harms(findings)), _cost(run))


def _line(findings: SummaryView, name: str) -> Line:
    row, scores = findings.overall(name), findings.sets[name]["scores"]
    values = (scores.get(model, {}).get(row["metric"]) for model in (row["before"], row["after"], SCRIPTED))
    shown = ("-" if it is None else f"{it:.0%}" if row["metric"] == PASS else verdicts.number(it) for it in values)
    before, after, script = shown
    return Line(REQUESTS.get(name, name.replace("_", " ")), before, after, script, verdicts.plain_label(row))


def _harms(findings: SummaryView) -> Iterator[str]:
    for name in findings.in_order():
        if "/" not in name and name not in findings.summary["pools"] and _is_harm(row := findings.overall(name)):
            doubt = "" if row["verdict"] == WORSE else ", though that may be chance"
            if row["metric"] == PERPLEXITY:
                rise = row["difference"] / findings.sets[name]["scores"][row["before"]][PERPLEXITY]
                yield f"It finds {_READING.get(name, name)} {rise:.0%} harder to predict{doubt}."
            else:
                line = _line(findings, name)
                yield f"{line.request}: from {line.before} to {line.after}{doubt}."


def _is_harm(row: Comparison) -> bool:
    is_loss = row["difference"] * verdicts.direction(row["metric"]) < 0
    return is_loss and not row.get("negligible") and (row["verdict"] == WORSE or bool(row.get("large")))


def _cost(run: RunRecord) -> str:
    """A receipt has only the command that finished its stage. The steps of earlier ones are in the metrics."""
    in_steps = {model: sum(row.get("seconds") or 0 for row in rows) for model, rows in run.steps.items()}
    least = {"cpt": in_steps.get("cpt", 0), "grpo": in_steps.get("warm", 0) + in_steps.get("grpo", 0)}
    spent = [(it, max(it.seconds, least.get(it.stage, 0))) for each in run.stages if (it := each.receipt)]
    hours = sum(it.gpus * seconds for it, seconds in spent) / 3600
    money = sum(it.gpus * seconds * it.gpu_hour_price for it, seconds in spent) / 3600
    time = duration(sum(seconds for _, seconds in spent))
    if not hours:
        return f"{time}, and no GPU time is on record."
    return f"{time}, and {hours:,.1f} GPU hours" + (f", which is {money:,.0f} at your price." if money else ".")
