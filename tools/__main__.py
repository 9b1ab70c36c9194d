"""`python -m footfall.tools`"""

from footfall.tools.cli import main

main(prog_name="footfall")
