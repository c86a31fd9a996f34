"""The lab: an emulated machine with a real /dev/kvm, for hosts that have none."""
