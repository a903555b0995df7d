"""MSS-KSC for rows that keep coming."""
