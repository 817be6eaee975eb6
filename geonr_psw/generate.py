"""Trace rays with Sionna RT: `python -m geonr_psw.generate --scene city.xml --stations stations.yaml`."""

from common.cli import one_line_errors, parse
from geonr_psw.config import GenerateOptions

if __name__ == "__main__":
    with one_line_errors():
        options = parse(GenerateOptions)
        from geonr_psw.simulate import own_city, writer

        (own_city if options.scene else writer).generate(options)
