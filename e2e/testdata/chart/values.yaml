greeting: unset
