"""The networks and the policy of `nap_play`."""
