"""The damageml command. Each subcommand imports what it needs, so that --help is instant."""

from damageml.cli import judging, training
from structsim.output.terminal import application, run

app = application("Train, test and use damage detectors.")

app.command()(training.train)
app.command()(judging.evaluate)
app.command()(judging.predict)
app.command()(judging.align)
app.command()(training.compare)
app.command()(training.sensors)
app.command()(training.reproduce)


def main() -> None:
    run(app)
