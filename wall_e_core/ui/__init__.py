"""The app. Pages only read state, call the core and draw with what is here."""
