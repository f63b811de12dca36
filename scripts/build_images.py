"""Builds each image in docker/ that is not there yet, so that no test or run has to wait for one."""

from intercode_hf.sandbox.docker import connect
from intercode_hf.sandbox.images import image_id
from intercode_hf.sandbox.spec import IMAGES

if __name__ == "__main__":
    for dockerfile in sorted(IMAGES.glob("*.Dockerfile")):
        image_id(connect(), dockerfile)
