"""Tasks played on the reference, from which cases for the roles and the contract are taken."""
