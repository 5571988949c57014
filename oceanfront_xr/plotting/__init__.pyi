from .figure import plot as plot
from .figure import save_figure as save_figure
