"""`ketch doctor`."""

from ketch.diagnosis.installation import examine
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser


def main(arguments: list[str]) -> int:
    parser = Parser("ketch doctor", "Check the installation and the settings.")
    options = common.with_json(parser).parse_args(arguments)
    findings = examine(common.paths_of(options), options.trust, options.bare)
    if options.json:
        console.say_json(findings, indent=True)
    else:
        console.say("\n".join(map(str, findings)))
    return 1 if any(finding.status == "fail" for finding in findings) else 0
