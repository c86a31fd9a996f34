"""Carrel on Nomad: the job, a way to drain a node, and a cluster on loopback to try them."""
