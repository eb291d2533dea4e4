"""`nap_tracks`: imitation of real tracks."""
