//! Sandboxes: Docker, Podman, bubblewrap and Landlock.
