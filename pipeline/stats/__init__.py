"""Statistics over stored scores. Whatever needs an RSM runs in the workers."""
