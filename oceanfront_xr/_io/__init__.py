"""Files: gridded data, tables, shapes and stores."""
