"""What Node has built in, and the JavaScript guest's engine lacks."""
