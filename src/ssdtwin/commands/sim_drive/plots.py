"""A drive under a SimPy host has the plots of any run."""

from ssdtwin.rendering.run_plots import run_plots

plots = run_plots
