      * PAGE CONTROL FOR REPORTS.
       01  PRT-CONTROL.
           05  PRT-LINES           PIC S9(3) COMP VALUE 99.
           05  PRT-PAGE            PIC S9(4) COMP VALUE 0.
           05  PRT-PAGE-ED         PIC ZZZ9.
           05  PRT-TITLE           PIC X(30).
