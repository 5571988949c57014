"""Draw the fronts of every real file, to be looked at: python benchmarks/contact_sheet.py DIR."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from accuracy import DATA, marked

import oceanfront_xr

PER_SHEET = 9

if __name__ == "__main__":
    paths = sorted(DATA.glob("files/*")) + sorted(DATA.glob("series/*"))
    for sheet, first in enumerate(range(0, len(paths), PER_SHEET), 1):
        figure, axes = plt.subplots(3, 3, figsize=(24, 16), layout="constrained")
        for ax, path in zip(axes.flat, paths[first : first + PER_SHEET], strict=False):
            try:
                fronts = oceanfront_xr.open_dataset(path).front.detect().compute()
            except oceanfront_xr.InputError as error:
                print(f"{path.name}: refused. {error}")
                continue
            fronts.front.plot(ax=ax)
            ax.set_title(path.name)
            flags = fronts.gradient.attrs["flags_applied"]
            print(f"{path.name}: {marked(fronts):.1f}% at {fronts.scale_km:.0f} km; {flags}")
        figure.savefig(Path(sys.argv[1]) / f"sheet_{sheet}.png", dpi=80)
