"""The entities of a sound front end. Sound is slow, so each makes one product at a time."""
