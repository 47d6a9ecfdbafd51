#!/bin/sh
# The parameters arrive as JSON on stdin. The result leaves as JSON on stdout; notes go to stderr.
cat
