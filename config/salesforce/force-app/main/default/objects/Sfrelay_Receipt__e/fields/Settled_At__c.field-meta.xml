<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Settled_At__c</fullName>
    <description>When the outcome was known.</description>
    <label>Settled At</label>
    <type>DateTime</type>
</CustomField>
