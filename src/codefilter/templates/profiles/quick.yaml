# Minutes on a laptop: every stage is real, but there are too few tasks to learn much. These are the schema's defaults.
{}
