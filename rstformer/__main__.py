import sys

from rstformer.cli import main

sys.exit(main())
