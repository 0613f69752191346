"""One repository for each group of tables. `UnitOfWork` binds them to a transaction."""
