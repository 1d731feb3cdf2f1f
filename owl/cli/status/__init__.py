"""The -status command. It only reads files, takes no lock and opens no device."""

from owl import hours
from owl.cli.status import as_json, page
from owl.cli.status.facts import gather
from owl.settings import Settings


def show_status(settings: Settings) -> None:
    facts = gather(settings)
    with hours.in_force(facts.hours):
        (as_json.show if settings.json else page.show)(facts)
