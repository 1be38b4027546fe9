# Lets workers start bubblewrap. They still have no capabilities, and cannot gain privileges.
services:
  worker:
    security_opt:
      # The default profile forbids new namespaces.
      - seccomp=unconfined
      # The default profile forbids mounts.
      - apparmor=unconfined
      # The kernel mounts no new /proc while parts of the old one are covered.
      - systempaths=unconfined
