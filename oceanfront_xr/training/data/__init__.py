"""From users' files to labelled scenes on one canvas."""
