"""``oceanfront train``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[Path, Argument(help="A YAML recipe.")],
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors checkpoint.")],
    data: Annotated[Path, Option(help="The folder of the recipe's files.")] = Path(),
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the checkpoint.")] = False,
) -> None:
    """Train a network. `oceanfront detect --method CHECKPOINT` then uses it."""
    from oceanfront_xr import training
    from oceanfront_xr.writing import check_output

    check_output(output, [recipe], overwrite, (".safetensors",))
    training.train(training.load_recipe(recipe), output, data, device, typer.echo)
    typer.echo(f"Wrote {output}.")
