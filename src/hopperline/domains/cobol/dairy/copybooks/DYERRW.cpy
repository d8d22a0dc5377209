      * PASSED TO DYS990, WHICH DOES NOT RETURN IF IT IS FATAL.
       01  ERR-AREA.
           05  ERR-TEXT            PIC X(30).
           05  ERR-STATUS          PIC XX.
           05  ERR-SQLCODE         PIC S9(9) COMP.
           05  ERR-MEMBER          PIC 9(6).
