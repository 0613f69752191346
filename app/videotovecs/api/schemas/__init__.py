"""Request and response bodies, and their conversion from the results of services.

Each class name is an OpenAPI component name, so generated clients depend on it.
"""
