"""The networks of `nap_tracks`."""
