"""Recording what a Trainer or a DataLoader is about to train on, inside the process that holds it.

That process may be in any training environment. So this package, like `observing`, is written for Python 3.10 and
imports only the standard library and what the script has imported itself. It leaves plain JSON in a spool folder,
which `wall_e_core.trace` turns into a trace.
"""
