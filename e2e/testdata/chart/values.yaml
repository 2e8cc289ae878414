greeting: unset
data: false
