"""From the other products' files to a plan. Nothing is written here, and all of it blocks."""

from collections.abc import Mapping, Sequence

from ketch.config.paths import Paths
from ketch.errors import UsageError
from ketch.features.importing import claude, claudio, copying, io_agent
from ketch.features.importing.masking import masked_text
from ketch.features.importing.merging import Merger
from ketch.features.importing.offers import (
    FiltersOffer,
    KeyOffer,
    Offer,
    PluginOffer,
    RuleOffer,
    Survey,
    Value,
)
from ketch.features.importing.plan import Plan

# Where two set the same thing, the first wins.
PRODUCTS = {
    "claude": claude.survey_files,
    "claudio": claudio.survey_files,
    "io": io_agent.survey_files,
}


def make_plan(paths: Paths, environ: Mapping[str, str], products: Sequence[str]) -> Plan:
    survey = Survey(paths, environ)
    for product in products:
        PRODUCTS[product](survey)
    plan = Plan(paths, survey.files, survey.problems)
    for each in survey.omissions:
        plan.omit(each.source, each.what, each.why, each.is_restriction)
    merger = Merger(plan)
    for offer in survey.offers:
        try:
            _take(plan, merger, offer)
        except UsageError as error:
            plan.problems.append(str(error))
        except OSError as error:
            plan.problems.append(f"Cannot read {error.filename or offer.source}: {error.strerror}.")
    merger.finish()
    plan.problems = [masked_text(problem) for problem in dict.fromkeys(plan.problems)]
    return plan


def _take(plan: Plan, merger: Merger, offer: Offer) -> None:
    match offer:
        case Value():
            merger.take_value(offer)
        case RuleOffer():
            merger.take_rule(offer)
        case KeyOffer():
            copying.take_key(plan, offer)
        case FiltersOffer():
            copying.take_filters(plan, offer)
        case PluginOffer():
            copying.take_plugin(plan, offer)
