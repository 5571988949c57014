"""Simulated currents: forced quasi-geostrophic turbulence round a jet, in a square that wraps."""

import math

import numpy as np
import torch

from oceanfront_xr.simulation.patterns import log_uniform

# The share of a grid step that the typical current covers in one time step.
_COURANT = 0.22
_FORCING_DAYS = 25.0
_JET_DAYS = 6.0


class Flow:
    """Potential vorticity, carried by the flow that it induces. Lengths are in km, time in days.

    The streamfunction is the vorticity over ``(k² + 1/radius²) ** (alpha / 2)``. An ``alpha`` of 2
    is the equivalent-barotropic model, with round eddies; 1 is surface quasi-geostrophy, with
    filaments that roll up. The flow is held at a set speed, which stands in for drag.

    References
    ----------
    Held, Pierrehumbert, Garner and Swanson (1995). Surface quasi-geostrophic dynamics. Journal of
    Fluid Mechanics 282, 1-20.
    """

    def __init__(self, random: np.random.Generator, points: int, km: float, jet: float) -> None:
        """``jet`` is the speed of an eastward jet along the middle, over the typical speed."""
        self.random, self.points, self.step_km = random, points, km / points
        self.speed = log_uniform(random, 7, 24)
        alpha, radius = random.uniform(1, 2), log_uniform(random, 20, 120)
        forced = 2 * math.pi / log_uniform(random, 80, 320)

        north = 2 * math.pi * torch.fft.fftfreq(points, self.step_km)[:, None]
        east = 2 * math.pi * torch.fft.rfftfreq(points, self.step_km)[None]
        north, east = torch.broadcast_tensors(north, east)
        wavenumber = torch.hypot(north, east)
        self.inversion = -((wavenumber**2 + radius**-2) ** (-alpha / 2))
        self.to_velocity = 1j * torch.stack([-north, east]) * self.inversion
        self.to_divergence = 1j * torch.stack([east, north])
        # Damps the shortest waves, which would otherwise alias.
        self.filter = torch.exp(-23.6 * (wavenumber * self.step_km - 1.7).clamp(min=0) ** 4)
        self.forced_band = torch.exp(-(((wavenumber / forced - 1) / 0.35) ** 2))

        across = (torch.arange(points) - points / 2) * self.step_km / random.uniform(25, 60)
        current = torch.fft.fft(jet * self.speed / torch.cosh(across) ** 2) * points
        self.jet = (current / self.to_velocity[0, :, 0]).nan_to_num(0, 0, 0) if jet else None
        self.vorticity = self._stirring()

    def streamfunction(self, points: int) -> torch.Tensor:
        """In km² a day, on a finer grid of so many points a side."""
        spectrum, half = self.vorticity * self.inversion, self.points // 2
        finer = spectrum.new_zeros(points, points // 2 + 1)
        finer[:half, : half + 1], finer[-half:, : half + 1] = spectrum[:half], spectrum[half:]
        return torch.fft.irfft2(finer) * (points / self.points) ** 2

    def advance(self, days: float) -> None:
        steps = math.ceil(days * self.speed / (_COURANT * self.step_km))
        step = days / steps
        vorticity = self.vorticity + math.sqrt(days / _FORCING_DAYS) * self._stirring()
        if self.jet is not None:
            vorticity[1:, 0] += (self.jet - vorticity[:, 0])[1:] * days / _JET_DAYS
        vorticity = self._at_speed(vorticity)
        for _ in range(steps):
            # Runge-Kutta of the third order.
            stage = vorticity
            for share in (1 / 3, 1 / 2, 1):
                stage = vorticity + share * step * self._tendency(stage)
            vorticity = stage * self.filter
        self.vorticity = vorticity

    def _tendency(self, vorticity: torch.Tensor) -> torch.Tensor:
        flux = torch.fft.irfft2(self.to_velocity * vorticity) * torch.fft.irfft2(vorticity)
        return -(self.to_divergence * torch.fft.rfft2(flux)).sum(0)

    def _stirring(self) -> torch.Tensor:
        noise = self.random.standard_normal((self.points, self.points), np.float32)
        return self._at_speed(torch.fft.rfft2(torch.from_numpy(noise)) * self.forced_band)

    def _at_speed(self, vorticity: torch.Tensor) -> torch.Tensor:
        velocity = torch.fft.irfft2(self.to_velocity * vorticity)
        return vorticity * (self.speed / velocity.square().sum(0).mean().sqrt())
