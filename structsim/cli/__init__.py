"""The structsim command. Each subcommand imports what it needs, so that --help is instant."""

from structsim.cli import calibrate, convert, datasets, identify, measured, records, statics, studies
from structsim.output.terminal import application, run

app = application("Simulate damaged buildings, and write labelled datasets.")
app.command()(studies.init)
app.command()(convert.convert)
app.command()(studies.modes)
app.command()(studies.members)
app.command()(statics.pushover)
app.command()(studies.export)
app.command()(studies.generate)
app.command("import")(measured.import_)
app.command()(identify.identify)
app.command()(calibrate.calibrate)
app.command()(datasets.info)
app.command()(datasets.table)
app.command()(datasets.report)
app.command()(datasets.fragility)
app.command()(records.record)
app.command()(records.select)
app.command()(records.motions)


def main() -> None:
    run(app)
