      *> Member of the final salary pension scheme.
       01  SCHEME-MEMBER.
           03  MBR-REFERENCE       PIC X(8).
           03  MBR-BIRTH-DATE.
               05  MBR-BIRTH-YEAR  PIC 9(4).
               05  MBR-BIRTH-MMDD  PIC 9(4).
           03  MBR-SERVICE-MONTHS  PIC 9(3).
           03  MBR-SALARY          PIC 9(6) COMP-3 OCCURS 5.
           03  MBR-EXIT-REASON     PIC X.
               88  MBR-ILL-HEALTH  VALUE 'I'.
           03  MBR-COMMUTE-PCT     PIC 99.
