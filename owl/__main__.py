import sys

from owl.cli import main

sys.exit(main())
