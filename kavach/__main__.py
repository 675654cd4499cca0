import sys

from kavach.cli import main

sys.exit(main())
