"""What any job needs of the outside world: processes, models, tables and rendering."""
