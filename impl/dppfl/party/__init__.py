"""One party's durable step, and the folder that it keeps."""
