"""`python -m svmrl_ros.cli`."""

import sys

from svmrl_ros.cli.main import main

sys.exit(main())
