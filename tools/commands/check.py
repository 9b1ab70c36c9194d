"""`footfall check`"""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.parsing.advice import (
    asset_advice,
    full_format,
    lacking_variables,
    proxy_advice,
)
from footfall.models.parsing.entries import UnusableLineError
from footfall.models.parsing.w3c import is_directive
from footfall.models.plurals import numbered
from footfall.models.settings import check_globs
from footfall.models.time import future_warning
from footfall.streams.model_store import load_model
from footfall.streams.settings import InputSettings, Settings, misspelt_variables
from footfall.streams.site_files import load_site
from footfall.streams.sources.cursors import line_excerpt
from footfall.streams.sources.feed import Inputs
from footfall.streams.sources.log_samples import LogSample, files_to_sample, sample_of
from footfall.streams.stages.intake import Intake, Lines
from footfall.tools.options import optional_broker_option, optional_logs_argument, with_log_settings
from footfall.tools.terminal import printable

# Any log has a few torn lines. More than this share is the wrong format.
MOST_REJECTED = 0.1
# Only this many of a folder's newest access logs are checked.
MOST_LOGS = 3
# Enough to notice a prefix that was taken for the site.
MOST_SITES = 5


@click.command()
@optional_logs_argument
@optional_broker_option
@with_log_settings
def check(logs: tuple[Path, ...], broker: str | None, settings: Settings) -> None:
    """Check the settings, and try them on logs or on a broker. Changes nothing.

    It reads about a megabyte of each LOG, or of the raw topic, and says what the log lacks for
    better verdicts and predictions. The exit status is 0 unless there is a fault.

    \b
      footfall check /var/log/nginx/access.log --config footfall.toml
      footfall check --broker 127.0.0.1:9092 --config footfall.toml
    """
    checks = _Checks(settings)
    checks.settings()
    for log in logs:
        with checks.catching_faults():
            checks.log(log)
    if broker:
        with checks.catching_faults():
            checks.cluster(broker)
    if checks.lacks_variables:
        unset = ", with no --format or input.format" * bool(settings.input.format)
        click.echo(f"\nThis gives nginx's log every variable, and footfall reads it{unset}:\n")
        click.echo(full_format(settings.sessions.by_cookie))
    if checks.faults:
        raise FootfallError(f"found {numbered(checks.faults, 'fault')}")


class _Checks:
    def __init__(self, settings: Settings) -> None:
        self.faults = 0
        self.lacks_variables = False
        self._settings = settings
        self._advised: set[str] = set()

    @contextmanager
    def catching_faults(self) -> Iterator[None]:
        try:
            yield
        except FootfallError as error:
            self._report("fault", str(error))

    def settings(self) -> None:
        """Check what loading the settings does not: the files they name, and likely typos."""
        settings = self._settings
        with self.catching_faults():
            load_model(settings.robots.model)
        with self.catching_faults():
            if settings.links.site:
                load_site(Path(settings.links.site)).starting_at(settings.links.home)
        with self.catching_faults():
            if settings.kafka.tls.enabled:
                from footfall.streams.kafka.connections import client_options

                client_options("", settings.kafka)
        try:
            check_globs(settings.prefetch.exclude)  # a run accepts any, for compatibility
        except ValueError as error:
            self._report("fault", f"prefetch.exclude: {error}")
        for variable, near in misspelt_variables(os.environ):
            self._report(
                "fault", f"{variable} is not a setting, and is ignored; did you mean {near}?"
            )
        if not self.faults:
            self._report("ok", "the settings are valid, and so are the files that they name")

    def log(self, path: Path) -> None:
        """Check a log or a folder. As in a run, a folder may hold other files too."""
        Inputs([path]).check()
        intake, files = Intake(self._settings), files_to_sample(path)
        failures: list[str] = []
        for tried, file in enumerate(files):
            if tried - len(failures) == MOST_LOGS:
                break
            try:
                self._check_sample(sample_of(file, intake), intake)
            except FootfallError as error:
                failures.append(str(error))
        for failure in failures:
            self._report("fault" if len(failures) == len(files) else "advice", failure)
        if not files:
            self._report("advice", f"{path} has no lines yet")

    def cluster(self, broker: str) -> None:
        import asyncio  # a check of files needs neither

        from footfall.streams.kafka.survey import survey
        from footfall.streams.kafka.topics import FORMAT_HEADER, topic

        found, raw = asyncio.run(survey(broker, self._settings)), topic(self._settings.kafka, "raw")
        total = len(found.present) + len(found.missing)
        exist = f"{len(found.present)} of the {total} topics exist"
        later = ", and a worker creates the rest" * bool(found.missing)
        self._report("ok", f"Kafka at {broker} answers; {exist}{later}")
        for fault in found.faults:
            self._report("fault", fault)
        if found.present and not found.faults:
            self._report("ok", "those topics fit, and no running worker has other shared settings")
        if not found.lines:
            self._report("advice", f"{raw} has no lines yet")
        for form, lines in found.lines.items():
            with self.catching_faults():
                try:
                    given = InputSettings(format=form) if form else self._settings.input
                except ValueError as error:
                    raise FootfallError(f"{raw}: {FORMAT_HEADER} is unusable: {error}") from None
                intake = Intake(replace(self._settings, input=given))
                self._check_sample(LogSample(raw, lines, "newest"), intake)

    def _check_sample(self, sample: LogSample, intake: Intake) -> None:
        """Report on a sample of lines. Raise if none can be read."""
        name, settings = sample.name, self._settings
        lines = [text for text in sample.lines if text.strip() and not is_directive(text)]
        if not lines:
            self._report("advice", f"{name} has no lines yet")
            return
        requests, rejects, _ = intake.read([Lines(name, 0, lines)])
        its = f"its {sample.part}".strip()
        result = f"{name}: {len(requests):,} of {its} {numbered(len(lines), 'line')} can be read"
        # A container's output has the error log in it, which is not the format's fault.
        bad = [each for each in rejects if each.reason != "error_log"]
        if rejects:
            text = lines[(bad or rejects)[0].line]
            result += (
                f". One that cannot{line_excerpt(text, intake)}: {intake.why(text, sample.header)}"
            )
        if not len(requests):
            raise FootfallError(result)
        self._report("fault" if len(bad) > MOST_REJECTED * len(lines) else "ok", result)
        if sites := [host for host, _ in Counter(requests.host.tolist()).most_common() if host]:
            names = ", ".join(sites[:MOST_SITES]) + ", ..." * (len(sites) > MOST_SITES)
            self._report("ok", f"{name} names {numbered(len(sites), 'site')}: {names}")
        entries = []
        for text in lines:
            with suppress(UnusableLineError):
                entries.append(intake.entry(text))
        trusted, cookie = intake.reader.trusted, settings.sessions.by_cookie
        gaps = list(lacking_variables(entries, has_proxies=bool(trusted), cookie=cookie))
        proxy = proxy_advice(entries, trusted)
        self.lacks_variables |= bool(gaps) or "log_format" in (proxy or "")
        future = future_warning(int(requests.time.max()), time.time())
        for advice in proxy, *gaps, asset_advice(requests), future:
            if advice and advice not in self._advised:
                self._advised.add(advice)
                self._report("advice", advice)

    def _report(self, kind: str, text: str) -> None:
        self.faults += kind == "fault"
        click.echo(f"{kind:8}{printable(text)}")
