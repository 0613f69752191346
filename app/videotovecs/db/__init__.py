"""Tables, transactions and queries. No other package imports SQLAlchemy or psycopg."""
