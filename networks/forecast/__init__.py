"""The networks of `nap_forecast`."""
