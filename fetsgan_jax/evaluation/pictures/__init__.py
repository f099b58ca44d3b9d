"""What the report's page draws. Of real data, that is only what rests on five entities or more."""
