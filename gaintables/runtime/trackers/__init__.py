"""Estimators of the noise's power spectral density (PSD)."""
